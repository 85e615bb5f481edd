# waves: 1
def retry(tool, **arguments):
    for attempt in range(3):
        try:
            return tool(**arguments)
        except ToolError:
            continue


print([retry(apis.music.show_song, song_id=number)["title"] for number in range(300, 306)])
