# waves: 2
songs = [apis.music.show_song(song_id=entry["id"]) for entry in fetch_all(apis.music.show_library)]
print(max(songs, key=lambda song: song["plays"])["title"])
