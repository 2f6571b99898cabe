"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.01,
    "containment": 0.53,
    "shared_words": 0.76,
    "rarest_shared_word": 1.39,
    "all_words_found": 1.02,
    "shared_code": 0.53,
    "too_little_shared": -0.98,
    "blank_fields": -0.3,
    "conflicting_words": -0.55,
    "conflicting_rare_words": -0.48,
    "conflicting_numbers": -0.67,
    "extra_number": -0.31,
    "other_number": -0.98,
    "other_word": -0.51,
    "same_person": 0.52,
    "other_person": -0.71,
    "same_date": 1.0,
    "other_date": -1.81,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.11,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "lead_over_rival": 0.87,
    "lead_over_background": 1.14,
    "one_list": -0.19,
    "constant": -3.86,
    "field_weights": 0.59,
    "agreeing_fields": 0.68,
}
