//! The words of an LP file. What a word is depends on where it stands, so the reader asks for the
//! kind that it expects. Blanks and comments are skipped after each.

use text::Quoted;

use crate::io::{Error, Sense};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Objective(Sense),
    Constraints,
    LazyConstraints,
    Bounds,
    /// A list of variables of this kind, which is harmless only if it is empty.
    Discrete(&'static str),
    /// Things that a QP cannot hold, likewise.
    Foreign(&'static str),
    End,
}

/// Where one heading starts another, the longer comes first.
const HEADINGS: &[(&[&str], Section)] = &[
    (&["minimize", "minimise", "minimum", "min"], Section::Objective(Sense::Minimise)),
    (&["maximize", "maximise", "maximum", "max"], Section::Objective(Sense::Maximise)),
    (&["subject to", "such that", "st", "s.t.", "st."], Section::Constraints),
    (&["lazy constraints"], Section::LazyConstraints),
    (&["bounds", "bound"], Section::Bounds),
    (&["general constraints", "gencons", "pwlobj", "pwl"], Section::Foreign("nonlinear terms")),
    (&["user cuts"], Section::Foreign("cuts for integer variables")),
    (&["sos"], Section::Foreign("special ordered sets")),
    (&["generals", "general", "gen", "integers", "integer"], Section::Discrete("integer")),
    (&["binaries", "binary", "bin"], Section::Discrete("binary")),
    (&["semi-continuous", "semis", "semi"], Section::Discrete("semi-continuous")),
    (&["end"], Section::End),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    AtMost,
    AtLeast,
    Equal,
}

impl Relation {
    /// The same relation, read from right to left.
    pub fn reversed(self) -> Self {
        match self {
            Self::AtMost => Self::AtLeast,
            Self::AtLeast => Self::AtMost,
            Self::Equal => Self::Equal,
        }
    }
}

/// Whether the text opens as an LP file does, with a comment or with the objective's sense.
pub(in crate::io) fn is_recognised(text: &str) -> bool {
    text.trim_start().starts_with('\\')
        || matches!(Scanner::new(text).section(), Some(Section::Objective(_)))
}

/// Whether a word could be taken for the start of a heading.
pub(super) fn is_keyword(word: &str) -> bool {
    let mut headings = HEADINGS.iter().flat_map(|(headings, _)| *headings);
    headings.any(|heading| heading.split(' ').next().is_some_and(|w| w.eq_ignore_ascii_case(word)))
}

/// A place in the text. A copy serves to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    rest: &'a str,
    /// The line of the next word.
    pub line: usize,
    /// Whether the next word is the first on its line.
    pub starts_line: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut scanner = Self { rest: text, line: 1, starts_line: true };
        scanner.skip_blanks();
        scanner
    }

    pub fn is_exhausted(&self) -> bool {
        self.rest.is_empty()
    }

    /// Whether a heading or the end of the text comes next.
    pub fn ends_section(mut self) -> bool {
        self.is_exhausted() || self.section().is_some()
    }

    /// A heading is first on its line. The same word before a colon or a relation is a name.
    pub fn section(&mut self) -> Option<Section> {
        if !self.starts_line {
            return None;
        }
        let mut headings =
            HEADINGS.iter().flat_map(|(all, kind)| all.iter().map(move |h| (h, *kind)));
        let (after, section) = headings.find_map(|(heading, section)| {
            let mut after = *self;
            heading.split(' ').all(|word| after.word(word)).then_some((after, section))
        })?;
        let is_name = !after.starts_line
            && (after.rest.starts_with([':', '<', '>', '=']) || { after }.word("free"));
        (!is_name).then(|| {
            *self = after;
            section
        })
    }

    /// Takes `word` in any letter case, unless it is only the start of a name.
    pub fn word(&mut self, word: &str) -> bool {
        let found = self.rest.split_at_checked(word.len()).is_some_and(|(start, after)| {
            start.eq_ignore_ascii_case(word) && after.chars().next().is_none_or(ends_name)
        });
        found && !self.advance(word.len()).is_empty()
    }

    pub fn symbol(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && !self.advance(symbol.len()).is_empty()
    }

    /// A row's name and its colon. The colon leaves no doubt, so any word will do.
    pub fn label(&mut self) -> Option<&'a str> {
        let mut after = *self;
        let word = self.word_up_to(|c| ":<>=\\".contains(c));
        // After a bracket that is never closed, the word includes the colon.
        let label = after.advance(word.strip_suffix(':').unwrap_or(word).len());
        (!label.is_empty() && after.symbol(":")).then(|| {
            *self = after;
            label
        })
    }

    /// A variable's name. HiGHS writes names that start with digits.
    pub fn name(&mut self) -> Option<&'a str> {
        if self.rest.starts_with('[') || self.ends_section() {
            return None;
        }
        let length = self.word_up_to(ends_name).len();
        (length > 0).then(|| self.advance(length))
    }

    /// Skips a number that ends a heading's line.
    pub fn skip_level(&mut self) {
        let mut after = *self;
        if !self.starts_line && after.number().is_some() && after.starts_line {
            *self = after;
        }
    }

    /// The product of one or more signs.
    pub fn sign(&mut self) -> Option<f64> {
        let mut sign = None;
        while self.rest.starts_with(['+', '-']) {
            sign = Some(sign.unwrap_or(1.0) * if self.advance(1) == "+" { 1.0 } else { -1.0 });
        }
        sign
    }

    /// A number without a sign, which may run straight into a name, as in `3x`.
    pub fn number(&mut self) -> Option<f64> {
        let length = self.number_length();
        self.rest[..length].parse().ok().inspect(|_| _ = self.advance(length))
    }

    /// A number with its sign, or an infinity.
    pub fn limit(&mut self) -> Option<f64> {
        let mut after = *self;
        let sign = after.sign().unwrap_or(1.0);
        let infinite = after.word("infinity") || after.word("inf");
        let size = if infinite { f64::INFINITY } else { after.number()? };
        *self = after;
        // Adding zero turns −0 into 0.
        Some(sign * size + 0.0)
    }

    pub fn relation(&mut self) -> Option<Relation> {
        let spellings: [(&[&str], _); 3] = [
            (&["<=", "=<", "<"], Relation::AtMost),
            (&[">=", "=>", ">"], Relation::AtLeast),
            (&["==", "="], Relation::Equal),
        ];
        let found = spellings.iter().find(|(symbols, _)| symbols.iter().any(|s| self.symbol(s)));
        found.map(|&(_, relation)| relation)
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::invalid(cause).at_line(self.line)
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.rest.split(['\n', '\r']).next().filter(|found| !found.is_empty()) {
            Some(found) => self.fault(format!("expected {what}, found {}", Quoted(found))),
            None => self.fault("the file is truncated: it ends without End"),
        }
    }

    /// The text up to a blank, or up to a character that `ends` it outside a subscript. Gurobi
    /// writes subscripts as in `flow[a-b,2]`, and linopy as in `flow(a-b,2)#0`.
    fn word_up_to(&self, ends: impl Fn(char) -> bool) -> &'a str {
        let (mut square, mut round) = (0_usize, 0_usize);
        let end = self.rest.char_indices().find(|&(at, c)| {
            let is_end = c.is_whitespace() || (square + round == 0 && ends(c));
            match c {
                '[' if at > 0 => square += 1,
                '(' if at > 0 => round += 1,
                ']' => square = square.saturating_sub(1),
                ')' => round = round.saturating_sub(1),
                _ => {}
            }
            is_end
        });
        end.map_or(self.rest, |(at, _)| &self.rest[..at])
    }

    fn number_length(&self) -> usize {
        let bytes = self.rest.as_bytes();
        let digits = |from: usize| {
            from + bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count()
        };
        let whole = digits(0);
        let mantissa = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
        if whole == 0 && mantissa <= 1 {
            return 0;
        }
        let exponent = match bytes[mantissa..] {
            [b'e' | b'E', b'+' | b'-', ..] => mantissa + 2,
            [b'e' | b'E', ..] => mantissa + 1,
            _ => mantissa,
        };
        if digits(exponent) > exponent { digits(exponent) } else { mantissa }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.starts_line = false;
        self.skip_blanks();
        taken
    }

    fn skip_blanks(&mut self) {
        while let Some(next) = self.rest.chars().next() {
            let length = match next {
                '\\' => self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()),
                '\n' | '\r' => {
                    (self.line, self.starts_line) = (self.line + 1, true);
                    1 + usize::from(self.rest.starts_with("\r\n"))
                }
                _ if next.is_whitespace() => next.len_utf8(),
                _ => return,
            };
            self.rest = &self.rest[length..];
        }
    }
}

fn ends_name(c: char) -> bool {
    c.is_whitespace() || matches!(c, '+' | '-' | '*' | '^' | '<' | '>' | '=' | ':' | ']' | '\\')
}
