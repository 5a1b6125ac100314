"""Write examples/replies.csv: made-up replies of a support bot, under two versions of its prompt."""

import csv
import random
from pathlib import Path

ROWS, PASS_RATES = 600, {"v1": 0.55, "v2": 0.88}
GRADER_PASSES = {True: 0.98, False: 0.2}
"""How often the made-up grader passes a good reply, and a bad one."""
GOOD = {
    "Why did I pay twice for order {}?": "One charge was only a hold. It is released within 3 days.",
    "Can I get my money back for order {}?": "Yes. Choose Request a refund on the order's page.",
    "Where is the receipt for order {}?": "Open the order, and choose Download invoice.",
    "How do I change the card for order {}?": "Go to Settings, then billing, and choose Change card.",
}
BAD = [
    "Thank you for your message. We value your feedback.",
    "Please restart the app and try again.",
    "Your parcel will arrive on Tuesday.",
]

draw = random.Random(0)
with (Path(__file__).parent.parent / "examples" / "replies.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["id", "prompt_version", "question", "reply", "grader"])
    for row in range(ROWS):
        version, question = draw.choice([*PASS_RATES]), draw.choice([*GOOD])
        is_good = draw.random() < PASS_RATES[version]
        reply = GOOD[question] if is_good else draw.choice(BAD)
        grade = "pass" if draw.random() < GRADER_PASSES[is_good] else "fail"
        writer.writerow([row + 1, version, question.format(draw.randint(1000, 9999)), reply, grade])
