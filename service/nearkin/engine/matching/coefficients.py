"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.0,
    "containment": 0.25,
    "shared_words": 0.76,
    "rarest_shared_word": 1.8,
    "all_words_found": 0.5,
    "near_copy": 3.0,
    "shared_code": 0.69,
    "too_little_shared": -0.82,
    "blank_fields": -0.41,
    "conflicting_words": -0.69,
    "conflicting_rare_words": -0.38,
    "conflicting_numbers": -0.69,
    "extra_number": -0.31,
    "other_number": -0.99,
    "other_word": -0.44,
    "same_person": 0.3,
    "other_person": -0.81,
    "same_date": 1.0,
    "other_date": -1.79,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 0.97,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "lead_over_rival": 0.92,
    "lead_over_background": 1.03,
    "one_list": -0.2,
    "constant": -3.8,
    "field_weights": 0.67,
    "agreeing_fields": 0.56,
}
