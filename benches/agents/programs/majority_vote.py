# waves: 3
from collections import Counter

issue = get_issue(131)
prompt = f"Classify as bug, feature or question:\n{issue['title']}\n{issue['body']}"

votes = [llm(prompt, seed=seed)["text"].strip().lower() for seed in range(7)]
label, count = Counter(votes).most_common(1)[0]

result = add_label(issue["id"], label)
print(f"Labelled #{result['id']} as {label} with {count} of {len(votes)} votes")
