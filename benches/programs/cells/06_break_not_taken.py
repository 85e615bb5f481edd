# waves: 1
for song in songs[:10]:
    if apis.music.show_song(song_id=song["id"] + 100)["plays"] < 0:
        print("damaged", song["id"])
        break
