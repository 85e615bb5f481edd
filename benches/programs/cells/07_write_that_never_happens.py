# waves: 1
for song in songs[:8]:
    if apis.music.show_song(song_id=song["id"] + 200)["plays"] > 10_000:
        apis.music.like_song(song_id=song["id"], access_token=token)
