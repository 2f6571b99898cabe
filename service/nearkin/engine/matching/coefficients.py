"""How much each feature adds to a pair's log-odds, before anything is learnt from the job's own records.

`python -m benchmarks.matching.fit` finds these by logistic regression on public labelled sets, and prints this table.
"""

COEFFICIENTS = {
    "cosine": 0.43,
    "containment": 0.0,
    "shared_words": 0.87,
    "rarest_shared_word": 1.05,
    "all_words_found": 1.11,
    "shared_code": 0.77,
    "too_little_shared": -1.03,
    "blank_fields": -0.71,
    "conflicting_words": -0.55,
    "conflicting_rare_words": -0.46,
    "conflicting_codes": 0.0,
    "conflicting_numbers": -0.53,
    "extra_number": -0.47,
    "other_number": -1.46,
    "other_word": -0.52,
    "same_person": 1.13,
    "other_person": -0.54,
    "same_date": 0.02,
    "other_date": -1.49,
    "same_identifier": 1.0,
    "other_identifier": -1.5,
    "same_email": 1.0,
    "same_phone": 1.35,
    "two_identifiers": 1.0,
    "unexplained_other_person": -2.5,
    "containment_in_few_fields": 0.72,
    "lead_over_rival": 0.88,
    "lead_over_background": 0.95,
    "one_list": -0.21,
    "constant": -3.82,
    "field_weights": 0.57,
    "agreeing_fields": 0.57,
}
