"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.0,
    "containment": 0.49,
    "shared_words": 0.97,
    "rarest_shared_word": 1.17,
    "all_words_found": 0.5,
    "near_copy": 3.0,
    "shared_code": 0.73,
    "too_little_shared": -1.07,
    "conflicting_words": -0.63,
    "conflicting_rare_words": -0.51,
    "conflicting_numbers": -0.73,
    "extra_number": -0.2,
    "other_number": -1.11,
    "other_word": -0.4,
    "same_person": 1.06,
    "other_person": -0.7,
    "same_date": 1.03,
    "mistyped_date": 1.2,
    "other_date": -1.5,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.01,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "lead_over_rival": 0.91,
    "lead_over_background": 1.17,
    "one_list": -0.19,
    "constant": -4.01,
    "field_weights": 0.54,
    "agreeing_fields": 0.53,
}
