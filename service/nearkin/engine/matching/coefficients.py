"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.33,
    "containment": 0.48,
    "shared_words": 0.58,
    "rarest_shared_word": 1.66,
    "shared_code": 0.79,
    "equal_fields": 0.02,
    "conflicting_words": 0.0,
    "rarest_conflict": -0.5,
    "conflicting_codes": -0.05,
    "nearly_equal_codes": -0.14,
    "conflicting_numbers": -0.45,
    "extra_words": 0.0,
    "extra_number": -0.46,
    "same_date": 2.07,
    "other_date": -1.51,
    "same_email": 0.71,
    "other_person": -1.62,
    "other_number": -1.43,
    "other_word": -0.63,
    "all_words_found": 1.24,
    "same_phone": 0.97,
    "same_person": 1.49,
    "different_fields": 0.0,
    "containment_in_few_fields": 0.85,
    "lead_over_rival": 0.76,
    "lead_over_background": 1.2,
    "one_list": -0.18,
    "constant": -4.91,
    "field_weights": 0.63,
    "agreeing_fields": 0.51,
}
