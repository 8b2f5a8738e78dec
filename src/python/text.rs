//! Bytes to text, in the encoding that chardetng names or that a byte order mark gives.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use pyo3::prelude::*;

/// The detector is slow, and learns nothing from lines of plain ASCII. It is shown this many others.
const LINES_SHOWN: usize = 10_000;

/// The text, the name of its encoding, and whether any bytes did not fit that.
#[pyfunction]
pub(super) fn decode<'a>(py: Python, bytes: &'a [u8]) -> (Cow<'a, str>, &'static str, bool) {
    py.detach(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let lines = bytes.split_inclusive(|&byte| byte == b'\n' || byte == b'\r');
        for line in lines.filter(|line| !line.is_ascii()).take(LINES_SHOWN) {
            detector.feed(line, false);
        }
        detector.feed(&[], true);
        let (text, encoding, is_malformed) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
        (text, encoding.name(), is_malformed)
    })
}
