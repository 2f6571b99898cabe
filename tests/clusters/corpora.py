"""Documents whose topics are known."""

import numpy as np

COMPLAINTS = {
    "card not working": [
        "My card not working at the shop",
        "Card not working since Monday",
        "Why is the card not working?",
        "New card not working abroad",
        "Help, card not working again",
    ],
    "late delivery": [
        "Another late delivery from the courier",
        "Late delivery of my parcel",
        "Refund for late delivery?",
        "The courier made a late delivery",
        "A late delivery ruined the parcel",
    ],
    "reset password": [
        "I cannot reset password online",
        "Reset password link expired",
        "How to reset password?",
        "The reset password link is missing",
        "Please reset password for me",
    ],
}
COMPLAINT_TEXTS = [text for texts in COMPLAINTS.values() for text in texts]


def planted(sizes, words=12, own_share=0.5, own_words=30, seed=0):
    """Texts and their topics. A word is one of its topic's own, or else from a vocabulary that all share."""
    random = np.random.default_rng(seed)

    def drawn(vocabulary):
        shares = 1 / np.arange(1, vocabulary + 1)
        return random.choice(vocabulary, (sum(sizes), words), p=shares / shares.sum())

    topics = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = zip(topics, drawn(own_words), drawn(1000), random.random((len(topics), words)) < own_share, strict=True)
    texts = [
        " ".join(f"t{topic}x{own}" if is_own else f"w{shared}" for own, shared, is_own in zip(*choices, strict=True))
        for topic, *choices in rows
    ]
    return texts, topics


def clusters_in(result):
    return [row["cluster"] for row in result.rows]
