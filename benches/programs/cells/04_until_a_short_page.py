# waves: 1
playlists = []
for page_index in range(10):
    page = apis.music.show_playlists(access_token=token, page_index=page_index, page_limit=20)
    if not page:
        break
    playlists += page
    if len(page) < 20:
        break
print([playlist["id"] for playlist in playlists])
