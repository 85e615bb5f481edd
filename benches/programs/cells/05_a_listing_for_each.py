# waves: 2
tracks = {}
for playlist in playlists:
    page_index = 0
    while page := apis.music.show_tracks(playlist_id=playlist["id"], access_token=token, page_index=page_index):
        tracks.setdefault(playlist["id"], []).extend(page)
        page_index += 1
print({key: len(items) for key, items in tracks.items()})
