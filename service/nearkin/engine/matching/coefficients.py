"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 1.8,
    "containment": 0.0,
    "shared_words": 0.58,
    "rarest_shared_word": 1.43,
    "shared_code": 1.24,
    "equal_fields": 0.88,
    "conflicting_words": -1.0,
    "rarest_conflict": -0.11,
    "conflicting_codes": -0.19,
    "nearly_equal_codes": -0.57,
    "conflicting_numbers": -0.81,
    "extra_words": 0.0,
    "extra_number": -0.43,
    "same_date": 3.11,
    "other_date": -0.86,
    "same_email": 1.51,
    "other_person": -2.62,
    "containment_in_few_fields": 0.77,
    "lead_over_rival": 0.97,
    "lead_over_background": 0.9,
    "one_list": -0.9,
    "constant": -4.88,
    "field_weights": 0.28,
    "agreeing_fields": 1.01,
}
