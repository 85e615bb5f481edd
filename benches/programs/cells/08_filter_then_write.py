# waves: 5
for song in songs[:9]:
    if apis.music.show_song(song_id=song["id"])["id"] % 4 == 3:
        apis.music.like_song(song_id=song["id"], access_token=token)
