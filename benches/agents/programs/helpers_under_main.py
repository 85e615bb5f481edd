# waves: 4
def summarize(url):
    page = fetch(url)
    return llm(f"Summarize in one sentence:\n{page['text'][:500]}")["text"]


def research(question, limit=3):
    hits = web_search(question)
    return [summarize(hit["url"]) for hit in hits[:limit]]


def main():
    notes = []
    for question in ["postgres logical replication limits", "postgres failover tools"]:
        notes.extend(research(question))
    answer = llm("Write a recommendation from these notes:\n" + "\n".join(notes))
    print(f"Read {len(notes)} sources")
    print(answer["text"])


if __name__ == "__main__":
    main()
