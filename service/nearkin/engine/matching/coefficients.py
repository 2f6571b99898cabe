"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.01,
    "containment": 0.95,
    "near_copy": 0.0,
    "shared_words": 0.91,
    "rarest_shared_word": 1.26,
    "all_words_found": 1.35,
    "shared_code": 0.64,
    "too_little_shared": -0.97,
    "blank_fields": -0.41,
    "conflicting_words": -0.44,
    "conflicting_rare_words": -0.63,
    "conflicting_numbers": -0.72,
    "extra_number": -0.35,
    "other_number": -1.25,
    "other_word": -0.61,
    "same_person": 0.35,
    "other_person": -0.71,
    "same_date": 1.0,
    "other_date": -1.53,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.36,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "lead_over_rival": 0.82,
    "lead_over_background": 1.12,
    "one_list": -0.34,
    "constant": -4.15,
    "field_weights": 0.41,
    "agreeing_fields": 0.64,
}
