"""Groups of same-named filters on different HST cameras that are interchangeable.

Within a group, 95% of model stars differ by less than `MAX_CAMERA_DIFFERENCE_MAG`. The other same-named filters
differ by 0.04 to 0.18 mag (scripts/validate_bands.py).
"""

MAX_CAMERA_DIFFERENCE_MAG = 0.03  # slightly above a zero point's uncertainty
INTERCHANGEABLE_BANDS = (frozenset({"F814W_acs", "F814W_wfc3", "F814W_wfpc2"}), frozenset({"F606W_acs", "F606W_wfc3"}))
