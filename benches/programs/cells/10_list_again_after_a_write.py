# waves: 3
before = fetch_all(apis.music.show_library)
apis.music.like_song(song_id=before[0]["id"], access_token=token)
print(len(fetch_all(apis.music.show_library)) - len(before))
