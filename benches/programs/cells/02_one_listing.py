# waves: 1
def fetch_all(tool, **arguments):
    items, page_index = [], 0
    while True:
        page = tool(access_token=token, page_index=page_index, **arguments)
        if not page:
            return items
        items.extend(page)
        page_index += 1


library = fetch_all(apis.music.show_library)
print(len(library))
