"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.0,
    "containment": 0.5,
    "shared_words": 0.99,
    "rarest_shared_word": 1.15,
    "all_words_found": 0.5,
    "near_copy": 3.0,
    "shared_code": 0.74,
    "too_little_shared": -1.08,
    "conflicting_words": -0.62,
    "conflicting_rare_words": -0.54,
    "conflicting_numbers": -0.73,
    "extra_number": -0.2,
    "other_number": -1.12,
    "other_word": -0.39,
    "same_person": 1.04,
    "other_person": -0.7,
    "same_date": 1.04,
    "mistyped_date": 1.26,
    "other_date": -1.47,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.03,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "lead_over_rival": 0.91,
    "lead_over_background": 1.17,
    "one_list": -0.2,
    "constant": -4.01,
    "field_weights": 0.55,
    "agreeing_fields": 0.51,
}
