"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.0,
    "containment": 0.0,
    "shared_words": 0.63,
    "rarest_shared_word": 1.69,
    "shared_code": 0.97,
    "equal_fields": 0.01,
    "conflicting_words": -0.24,
    "rarest_conflict": -0.52,
    "conflicting_codes": 0.0,
    "nearly_equal_codes": 0.0,
    "conflicting_numbers": -0.48,
    "extra_words": 0.0,
    "extra_number": -0.45,
    "same_date": 3.38,
    "other_date": -0.66,
    "same_email": 1.0,
    "other_person": -2.2,
    "other_number": -1.42,
    "other_word": -0.6,
    "all_words_found": 0.98,
    "containment_in_few_fields": 0.72,
    "lead_over_rival": 0.72,
    "lead_over_background": 1.33,
    "one_list": -0.14,
    "constant": -4.49,
    "field_weights": 0.47,
    "agreeing_fields": 0.66,
}
