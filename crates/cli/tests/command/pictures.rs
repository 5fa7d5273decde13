use crate::folder::{Folder, IRIS, assert_contains};

/// The value of an attribute in each line of the picture that holds `marker`.
fn attributes<'a>(svg: &'a str, marker: &'a str, name: &str) -> Vec<&'a str> {
    let value = |line: &'a str| line.split_once(&format!(" {name}=\""))?.1.split('"').next();
    svg.lines()
        .filter(|line| line.contains(marker) && !line.starts_with("<g"))
        .filter_map(value)
        .collect()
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

    let number = |text: &str| text.parse::<f64>().unwrap();
    let rings: Vec<_> = attributes(&svg, "r=\"7\"", "cx")
        .into_iter()
        .zip(attributes(&svg, "r=\"7\"", "cy"))
        .collect();
    let margins = attributes(&svg, "stroke-dasharray", "points");
    assert_eq!((rings.len(), margins.len()), (2, 2));
    for (x, y) in rings {
        let mut points = margins
            .iter()
            .flat_map(|curve| curve.split(' '))
            .map(|point| point.split_once(',').unwrap());
        assert!(points.any(|point| (number(point.0) - number(x)).hypot(number(point.1) - number(y)) < 2.0));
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
