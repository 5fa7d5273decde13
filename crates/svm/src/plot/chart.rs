//! A frame with axes, a title and a legend, and the marks that go in it.

use text::significant;

use crate::error::Error;

pub const WIDTH: f64 = 560.0;
pub const HEIGHT: f64 = 420.0;
const LEFT: f64 = 84.0;
const TOP: f64 = 62.0;
const LEGEND_WIDTH: f64 = 190.0;
const BOTTOM: f64 = 54.0;
const KEY_HEIGHT: f64 = 22.0;

pub const SOLID: &str = r##"fill="none" stroke="#222" stroke-width="1.8""##;
pub const DASHED: &str = r##"fill="none" stroke="#444" stroke-width="1.1" stroke-dasharray="6 4""##;
const HALO: &str = r#"fill="none" stroke="white" stroke-width="3.4" stroke-opacity="0.6""#;
/// The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
pub const COLOURS: [&str; 10] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#f0e442", "#6a3d9a",
    "#8c564b", "#777777",
];

pub struct Axis {
    pub title: String,
    pub low: f64,
    pub high: f64,
}

impl Axis {
    pub fn new(title: String, [low, high]: [f64; 2]) -> Self {
        Self { title, low, high }
    }

    /// The value at a share of the way along.
    pub fn at(&self, share: f64) -> f64 {
        self.low + share * (self.high - self.low)
    }

    fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    fn ticks(&self, least_step: f64) -> impl Iterator<Item = (f64, String)> {
        let step = round_step((self.high - self.low) / 8.0).max(least_step);
        let first = (self.low / step).ceil();
        let values = (0..10)
            .map(move |at| (first + f64::from(at)) * step)
            .take_while(|&value| value <= self.high);
        // Long numbers would run into each other, and into the axis's title.
        let is_long = self.low.abs().max(self.high.abs()) >= 1e6 && step >= 1e4;
        values.map(move |value| {
            let label = match is_long && value != 0.0 {
                true => format!("{:e}", significant(value, 12).parse().unwrap_or(value)),
                false => significant(value, 12),
            };
            (self.share(value), label)
        })
    }
}

/// The values' range, with this share of it added at each end.
pub fn range(values: impl Iterator<Item = f64>, room: f64) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    let [low, high] = values.fold([f64::INFINITY, f64::NEG_INFINITY], widen);
    let room = if low < high { room * (high - low) } else { 0.5 * low.abs().max(1.0) };
    [low - room, high + room]
}

/// A value to so many significant digits, written out in full up to a million.
pub fn rounded(value: f64, digits: usize) -> String {
    significant(significant(value, digits).parse().unwrap_or(value), 6)
}

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
pub fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * power)
}

/// Marks are placed in pixels from the frame's top left corner.
pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub height: f64,
    /// Whether there are so many dots that curves need a white edge to show.
    pub is_crowded: bool,
    /// The least distance between ticks on the y axis: 1 if it counts. With none, it has no ticks.
    pub least_y_step: Option<f64>,
    marks: Vec<String>,
    legend: Vec<String>,
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Result<Self, Error> {
        if ![&x, &y].iter().all(|axis| (axis.high - axis.low).is_normal()) {
            return Err(Error::Unsupported("the values are too large or too small to draw".into()));
        }
        let (marks, legend) = Default::default();
        Ok(Self { x, y, height: HEIGHT, is_crowded: false, least_y_step: Some(0.0), marks, legend })
    }

    pub fn pixel(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [WIDTH * self.x.share(x), self.height * (1.0 - self.y.share(y))]
    }

    /// Draws curves of one meaning, and adds it to the legend.
    pub fn curves(&mut self, curves: &[Vec<[f64; 2]>], style: &str, meaning: &str) {
        for style in self.is_crowded.then_some(HALO).into_iter().chain([style]) {
            self.marks.extend(curves.iter().map(|curve| line(curve, style)));
        }
        self.key(&line(&[[-11.0, 0.0], [11.0, 0.0]], style), meaning);
    }

    pub fn mark(&mut self, mark: String) {
        self.marks.push(mark);
    }

    /// Adds to the legend. The symbol is drawn around the origin.
    pub fn key(&mut self, symbol: &str, meaning: &str) {
        let (x, y) = (WIDTH + 28.0, 10.0 + KEY_HEIGHT * self.legend.len() as f64);
        let meaning = escape(meaning, 22);
        self.legend.push(format!(
            r#"<g transform="translate({x} {y})">{symbol}<text x="18" y="4">{meaning}</text></g>"#
        ));
    }

    pub fn key_dot(&mut self, colour: &str, meaning: &str) {
        self.key(&circle([0.0; 2], 4.0, &format!(r#"fill="{colour}""#)), meaning);
    }

    pub fn finish(self, title: &str, subtitle: &str) -> String {
        let (floor, legend) = (self.height, KEY_HEIGHT * self.legend.len() as f64);
        let (width, height) = (LEFT + WIDTH + LEGEND_WIDTH, TOP + legend.max(floor + BOTTOM));
        let mut svg = vec![
            format!(
                r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#222">"##
            ),
            format!("<title>{}</title>", escape(title, 200)),
            format!(
                r#"<rect width="{width}" height="{height}" fill="white"/><g transform="translate({LEFT} {TOP})">"#
            ),
            format!(
                r#"<text y="-34" font-size="17" font-weight="bold">{}</text>"#,
                escape(title, 70)
            ),
            format!(r##"<text y="-13" fill="#555">{}</text>"##, escape(subtitle, 110)),
            // A nested picture clips its marks to the frame.
            format!(r#"<svg width="{WIDTH}" height="{floor}">{}</svg>"#, self.marks.join("\n")),
            format!(r##"<rect width="{WIDTH}" height="{floor}" fill="none" stroke="#888"/>"##),
        ];
        let tick = r##"stroke="#888""##;
        for (share, label) in self.x.ticks(0.0) {
            let x = WIDTH * share;
            svg.push(line(&[[x, floor], [x, floor + 5.0]], tick));
            svg.push(format!(
                r#"<text x="{x:.1}" y="{}" text-anchor="middle">{label}</text>"#,
                floor + 20.0
            ));
        }
        for (share, label) in self.least_y_step.into_iter().flat_map(|step| self.y.ticks(step)) {
            let y = floor * (1.0 - share);
            svg.push(line(&[[-5.0, y], [0.0, y]], tick));
            svg.push(format!(
                r#"<text x="-8" y="{:.1}" text-anchor="end">{label}</text>"#,
                y + 4.0
            ));
        }
        let gap = if self.least_y_step.is_some() { 64 } else { 14 };
        let (x_title, y_title) = (escape(&self.x.title, 70), escape(&self.y.title, 55));
        svg.push(format!(
            r#"<text x="{}" y="{}" text-anchor="middle">{x_title}</text>"#,
            WIDTH / 2.0,
            floor + 42.0
        ));
        svg.push(format!(r#"<text transform="translate(-{gap} {}) rotate(-90)" text-anchor="middle">{y_title}</text>"#, floor / 2.0));
        svg.extend(self.legend);
        svg.join("\n") + "\n</g></svg>\n"
    }
}

pub fn line(points: &[[f64; 2]], style: &str) -> String {
    let points: Vec<_> = points.iter().map(|[x, y]| format!("{x:.1},{y:.1}")).collect();
    format!(r#"<polyline points="{}" {style}/>"#, points.join(" "))
}

pub fn circle([x, y]: [f64; 2], radius: f64, style: &str) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" {style}/>"#)
}

/// A name in bold, and a remark on it.
pub fn caption(place: [f64; 2], name: &str, remark: &str) -> String {
    let (name, remark) = (escape(name, 30), escape(remark, 70));
    legible(place, "start", &format!(r#"<tspan font-weight="bold">{name}</tspan>, {remark}"#))
}

/// Text whose `anchor` ("start", "middle" or "end") is at this place.
pub fn note(place: [f64; 2], anchor: &str, text: &str) -> String {
    legible(place, anchor, &escape(text, 30))
}

/// A white edge keeps text legible over other marks.
fn legible([x, y]: [f64; 2], anchor: &str, markup: &str) -> String {
    let at = format!(r#"x="{x:.1}" y="{y:.1}" text-anchor="{anchor}""#);
    let edge = r#"stroke="white" stroke-width="4" stroke-linejoin="round""#;
    format!("<text {at} {edge}>{markup}</text><text {at}>{markup}</text>")
}

/// Makes any text safe between tags, and cuts it to `longest` characters.
fn escape(text: &str, longest: usize) -> String {
    let allowed =
        |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    let cut: String = text
        .chars()
        .take(longest)
        .map(allowed)
        .chain(text.chars().nth(longest).map(|_| '…'))
        .collect();
    cut.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
