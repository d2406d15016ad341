//! `streamrun check`, `-bisect`, `-skipBad` and `-keep`.
