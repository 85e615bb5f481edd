from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)


def summarize(url):
    page = fetch(url)
    return llm(f"Summarize in one sentence:\n{page['text'][:500]}")["text"]


def research(question, limit=3):
    hits = web_search(question)
    return list(pool.map(summarize, [hit["url"] for hit in hits[:limit]]))


def main():
    notes = []
    for found in pool.map(research, ["postgres logical replication limits", "postgres failover tools"]):
        notes.extend(found)
    answer = llm("Write a recommendation from these notes:\n" + "\n".join(notes))
    print(f"Read {len(notes)} sources")
    print(answer["text"])


if __name__ == "__main__":
    main()
