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

#[test]
fn each_class_has_a_band_of_its_own() {
    let folder = Folder::with(&[("d.csv", "x,y\n1,<b>\n2,<b>\n3,<b>\n9,rare\n")]);
    folder.report("train -t 0 -c 0.001 d.csv m.json", 0);
    folder.report("plot m.json d.csv p.svg", 0);
    ["&lt;b&gt;</tspan>, 0 of 3 misclassified", "rare</tspan>, 1 of 1 misclassified"]
        .iter()
        .for_each(|text| assert_contains(folder.read("p.svg"), text));
}

#[test]
fn an_exact_regression_lies_on_the_diagonal() {
    let folder = Folder::with(&[("d.csv", "x,R&D\n1,10\n2,20\n4,40\n")]);
    folder.report("train -s 3 -t 0 -c 100 -p 0 d.csv m.json", 0);
    assert_eq!(folder.report("plot m.json d.csv p.svg", 0)["picture"], "predictions");
    let svg = folder.read("p.svg");
    assert_contains(&svg, "predicted R&amp;D");
    let [x, y] = ["cx", "cy"].map(|name| attributes(&svg, "r=\"3.2\"", name));
    assert_eq!(x.len(), 3);
    for (x, y) in x.iter().zip(y) {
        assert!(
            (x.parse::<f64>().unwrap() / 560.0 + y.parse::<f64>().unwrap() / 420.0 - 1.0).abs()
                < 1e-3
        );
    }
    assert_eq!(folder.report("plot --margins m.json d.csv p.svg", 0)["picture"], "margins");
}
