"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.35,
    "containment": 0.0,
    "shared_words": 0.61,
    "rarest_shared_word": 1.67,
    "shared_code": 1.11,
    "equal_fields": 0.02,
    "conflicting_words": -0.54,
    "rarest_conflict": -0.58,
    "conflicting_codes": 0.0,
    "nearly_equal_codes": -0.27,
    "conflicting_numbers": -0.27,
    "extra_words": 0.0,
    "extra_number": -0.31,
    "same_date": 3.06,
    "other_date": -0.63,
    "same_email": 1.16,
    "other_person": -2.26,
    "other_number": -0.71,
    "other_word": -0.56,
    "all_words_found": 1.38,
    "containment_in_few_fields": 0.47,
    "lead_over_rival": 0.69,
    "lead_over_background": 1.31,
    "one_list": -0.11,
    "constant": -4.19,
    "field_weights": 0.63,
    "agreeing_fields": 0.41,
}
