# Each call needs the one before it, so there is nothing to overlap.
import json

issue = get_issue(123)
prompt = f"Reply in JSON with the keys summary and severity:\n{issue['body']}"

for attempt in range(5):
    reply = llm(prompt, seed=attempt)["text"]
    try:
        triage = json.loads(reply)
        break
    except json.JSONDecodeError:
        print(f"Attempt {attempt + 1} was not valid JSON")
else:
    raise RuntimeError("the model never gave valid JSON")

print(f"Severity {triage['severity']}: {triage['summary']}")
