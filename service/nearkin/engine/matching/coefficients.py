"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.01,
    "containment": 0.59,
    "shared_words": 0.69,
    "rarest_shared_word": 1.33,
    "all_words_found": 0.78,
    "near_copy": 3.0,
    "shared_code": 0.58,
    "too_little_shared": -0.97,
    "blank_fields": -0.41,
    "conflicting_words": -0.49,
    "conflicting_rare_words": -0.51,
    "conflicting_numbers": -0.69,
    "extra_number": -0.3,
    "other_number": -0.99,
    "other_word": -0.52,
    "same_person": 0.55,
    "other_person": -0.71,
    "same_date": 1.0,
    "other_date": -1.83,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.13,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "lead_over_rival": 0.88,
    "lead_over_background": 1.18,
    "one_list": -0.19,
    "constant": -3.82,
    "field_weights": 0.57,
    "agreeing_fields": 0.69,
}
