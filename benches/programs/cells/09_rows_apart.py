# waves: 5
for song in songs[:4]:
    review = apis.music.show_review(song_id=song["id"])
    apis.music.set_review(song_id=song["id"], stars=review["stars"] + 1)
