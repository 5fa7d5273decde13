//! Labels as the training data had them.

use std::fmt;

use serde::Serialize;
use text::Exact;

/// A label as the training data had it. It prints, serialises and compares as its number or its text.
///
/// ```
/// use svm::io::Label;
///
/// assert_eq!(Label::Text("lime"), "lime");
/// assert_eq!(Label::Number(-1.0).to_string(), "-1");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Label<'a> {
    /// A class that is a number, a regression's value, or a one-class model's +1 (normal) or −1 (outlier).
    Number(f64),
    /// A class that is text.
    Text(&'a str),
}

impl<'a> Label<'a> {
    /// The number, if it is one.
    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// The text, if it is text.
    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl PartialEq<f64> for Label<'_> {
    fn eq(&self, number: &f64) -> bool {
        self.number() == Some(*number)
    }
}

impl PartialEq<&str> for Label<'_> {
    fn eq(&self, text: &&str) -> bool {
        self.text() == Some(*text)
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => Exact(number + 0.0).fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
