use crate::folder::{Folder, IRIS, TEXTBOOK, assert_contains};

const SOLID: &str = r#"stroke-width="1.8""#;
const DASHED: &str = "stroke-dasharray";

/// The value of an attribute in each line of the picture that holds `marker`.
fn attributes<'a>(svg: &'a str, marker: &'a str, name: &str) -> Vec<&'a str> {
    let value = |line: &'a str| line.split_once(&format!(" {name}=\""))?.1.split('"').next();
    svg.lines()
        .filter(|line| line.contains(marker) && !line.starts_with("<g"))
        .filter_map(value)
        .collect()
}

fn pixel((x, y): (&str, &str)) -> [f64; 2] {
    [x, y].map(|text| text.parse().unwrap())
}

fn dots(svg: &str) -> Vec<[f64; 2]> {
    let dots = attributes(svg, "<path stroke", "d").into_iter().flat_map(|path| path.split("h0"));
    dots.filter_map(|dot| dot.strip_prefix('M')?.split_once(' ')).map(pixel).collect()
}

fn rings(svg: &str) -> Vec<[f64; 2]> {
    let [x, y] = ["cx", "cy"].map(|name| attributes(svg, "<circle", name));
    x.into_iter().zip(y).map(pixel).collect()
}

fn lines(svg: &str, style: &str) -> Vec<Vec<[f64; 2]>> {
    let points =
        |line: &str| line.split(' ').filter_map(|at| at.split_once(',')).map(pixel).collect();
    attributes(svg, style, "points").into_iter().map(points).collect()
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// Trains on a table, and returns the picture, which must be of this kind.
#[track_caller]
fn picture(table: &str, options: &str, kind: &str) -> String {
    let folder = Folder::with(&[("d.csv", table)]);
    folder.report(&format!("train {options} d.csv m.json"), 0);
    assert_eq!(folder.report("plot m.json d.csv", 0)["picture"], kind);
    folder.read("m.json.svg")
}

#[track_caller]
fn assert_rings_are_on_the_margins(svg: &str, count: usize) {
    let (rings, margins) = (rings(svg), lines(svg, DASHED));
    assert_eq!((rings.len(), margins.len()), (count, 2));
    for ring in rings {
        assert!(margins.iter().flatten().any(|&point| distance(point, ring) < 2.0), "{ring:?}");
    }
}

#[test]
fn the_margins_pass_through_the_ringed_support_vectors() {
    let folder = Folder::with(&[("d.csv", "a<b,\"R&D\",y\n3,3,</text>\n4,3,</text>\n1,1,no\n")]);
    folder.report("train -t 0 --hard-margin d.csv m.json", 0);
    assert_eq!(folder.report("plot m.json d.csv", 0)["picture"], "boundary");
    let svg = folder.read("m.json.svg");
    ["a&lt;b", "R&amp;D", "&lt;/text&gt;", "margin 1.41"]
        .iter()
        .for_each(|text| assert_contains(&svg, text));
    assert_rings_are_on_the_margins(&svg, 2);
}

#[test]
fn a_small_hard_margin_shows_w_and_each_multiplier() {
    let folder = Folder::with(&[("d.svm", TEXTBOOK)]);
    folder.report("train -t 0 --hard-margin d.svm m.model", 0);
    folder.report("plot m.model d.svm p.svg", 0);
    let svg = folder.read("p.svg");
    assert_contains(&svg, "w = (0.5, 0.5), b = -2");
    assert_eq!(svg.lines().filter(|line| line.contains(">α = 0.25<")).count(), 2);
    // The arrow starts on the boundary, and points up and to the right at 45°.
    let [foot, tip] = lines(&svg, r#"stroke-width="2.2""#)[0][..] else { panic!("{svg}") };
    assert!(lines(&svg, SOLID)[0].iter().any(|&point| distance(point, foot) < 2.0));
    assert!(tip[0] > foot[0] + 30.0 && (tip[0] - foot[0] + tip[1] - foot[1]).abs() < 0.3);

    folder.write("p.png", "old");
    folder.refuses("plot m.model d.svm p.png", "name it *.svg");
    assert_eq!(folder.read("p.png"), "old");
}

#[test]
fn one_feature_gives_a_number_line() {
    let svg = picture("x,y\n1,no\n2,no\n4,yes\n9,yes\n", "-t 0 --hard-margin --scale", "boundary");
    let (dots, [left, right]) = (dots(&svg), <[_; 2]>::try_from(rings(&svg)).unwrap());
    assert!(dots.len() == 4 && dots.iter().all(|dot| dot[1] == left[1]));
    let middle = left[0].midpoint(right[0]);
    assert!(lines(&svg, SOLID).concat().iter().all(|point| (point[0] - middle).abs() < 0.2));

    // Equal rows spread out, and each ring is still around one of them.
    let rows: String = (0..60).map(|row| format!("{},{}\n", row % 6, row % 6 / 3)).collect();
    let svg = picture(&format!("x,y\n{rows}"), "-t 0 -c 0.1", "boundary");
    let mut dots = self::dots(&svg);
    assert!(!rings(&svg).is_empty() && rings(&svg).iter().all(|ring| dots.contains(ring)));
    dots.sort_by(|a, b| a.partial_cmp(b).unwrap());
    dots.dedup();
    assert_eq!(dots.len(), 60);
}

#[test]
fn a_regression_on_one_feature_has_its_support_vectors_on_the_tube() {
    let table = "area,<price>\n1,1\n2,2.5\n3,3\n4,3.5\n5,5\n";
    let svg = picture(table, "-s 3 -t 0 -c 100 -p 0.5 --scale", "curve");
    [">&lt;price&gt;<", "ε = 0.5"].iter().for_each(|text| assert_contains(&svg, text));
    assert_rings_are_on_the_margins(&svg, 2);
}

#[test]
fn thousands_of_rows_get_no_rings_and_a_small_file() {
    let row = |row: u32| {
        let [x, y, noise] =
            [0.754_878, 0.569_840, 0.414_214].map(|step| (f64::from(row) * step).fract());
        format!("{x},{y},{}\n", x + noise > 1.0)
    };
    let svg =
        picture(&format!("x,y,z\n{}", String::from_iter((0..8000).map(row))), "-t 0", "boundary");
    assert!(rings(&svg).is_empty() && svg.len() < 150_000, "{} bytes", svg.len());
    assert!((5000..5010).contains(&dots(&svg).len()), "{}", dots(&svg).len());
    assert!(svg.rfind("<path stroke") < svg.find(SOLID), "dots cover the boundary");
}

#[test]
fn one_against_the_rest_has_a_boundary_between_each_two_winners() {
    let table = "a,b,y\n0,2,p\n-1.732,-1,q\n1.732,-1,r\n";
    let svg = picture(table, "-t 0 --hard-margin --one-against-rest", "boundary");
    let (dots, boundaries) = (dots(&svg), lines(&svg, SOLID));
    assert_eq!((boundaries.len(), lines(&svg, DASHED).len()), (3, 0));
    for point in boundaries.concat() {
        let mut distances = Vec::from_iter(dots.iter().map(|&dot| distance(dot, point)));
        distances.sort_by(f64::total_cmp);
        assert!(distances[1] - distances[0] < 5.0, "{point:?}");
    }
}

#[test]
fn wider_data_gets_the_distribution_of_margins() {
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    folder.report("train -t 2 -g 1 --hard-margin iris.csv m.json", 0);
    assert_eq!(folder.report("plot m.json iris.csv p.svg", 0)["picture"], "margins");
    [">0 misclassified", ">0 in the margin", ">300 on or beyond it"]
        .iter()
        .for_each(|text| assert_contains(folder.read("p.svg"), text));
}

#[test]
fn each_class_has_a_band_of_its_own() {
    let folder = Folder::with(&[("d.csv", "x,y\n1,<b>\n2,<b>\n3,<b>\n9,rare\n")]);
    folder.report("train -t 0 -c 0.001 d.csv m.json", 0);
    folder.report("plot --margins m.json d.csv p.svg", 0);
    ["&lt;b&gt;</tspan>, 0 of 3 misclassified", "rare</tspan>, 1 of 1 misclassified"]
        .iter()
        .for_each(|text| assert_contains(folder.read("p.svg"), text));
}

#[test]
fn an_exact_regression_lies_on_the_diagonal() {
    let folder = Folder::with(&[("d.csv", "x,z,R&D\n1,1,10\n2,1,20\n4,1,40\n")]);
    folder.report("train -s 3 -t 0 -c 100 -p 0 d.csv m.json", 0);
    assert_eq!(folder.report("plot m.json d.csv p.svg", 0)["picture"], "predictions");
    let svg = folder.read("p.svg");
    assert_contains(&svg, "predicted R&amp;D");
    assert_eq!(dots(&svg).len(), 3);
    assert!(dots(&svg).iter().all(|[x, y]| (x / 560.0 + y / 420.0 - 1.0).abs() < 1e-3));
    assert_eq!(folder.report("plot --margins m.json d.csv p.svg", 0)["picture"], "margins");
}
