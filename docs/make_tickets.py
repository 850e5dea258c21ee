"""Write tickets.csv, 3,000 made-up support tickets for the tutorial. Some are too vague to tag."""

import csv
import random
from pathlib import Path

PHRASES = {
    "printer": ["the paper jams", "the toner is empty", "pages come out blank", "the print queue is stuck"],
    "network": ["the wifi drops", "the VPN times out", "no site will load", "the cable shows no link"],
    "password": ["I am locked out", "the reset link expired", "my login is refused", "I forgot my password"],
    "billing": ["I was charged twice", "the invoice is wrong", "the refund never came", "my card was declined"],
    "email": ["my mailbox is full", "messages bounce", "attachments will not open", "the spam filter eats mail"],
    "laptop": ["the battery drains", "the screen flickers", "the fan is loud", "some keys stick"],
}
VAGUE = {
    "it will not connect": ["network", "printer", "email"],
    "my account has a problem": ["password", "billing"],
    "it shows an error": list(PHRASES),
}
SUBJECTS = ["Help", "Problem", "Urgent", "Question", "Not working", "Since this morning"]
ENDINGS = ["Thanks.", "Please call me.", "I restarted already.", "It worked yesterday.", ""]

generator = random.Random(0)


def complaint(tag: str) -> str:
    vague = [phrase for phrase, tags in VAGUE.items() if tag in tags]
    return generator.choice(vague if generator.random() < 0.25 else PHRASES[tag])


with Path("tickets.csv").open("w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file)
    writer.writerow(["subject", "body", "tags"])
    for _ in range(3000):
        tags = generator.sample(list(PHRASES), generator.choice([1, 1, 2]))
        body = f"In room {generator.randrange(100, 900)}, {' and '.join(map(complaint, tags))}. "
        writer.writerow([generator.choice(SUBJECTS), (body + generator.choice(ENDINGS)).strip(), ";".join(tags)])
