//! The table reader on tables made of awkward pieces.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use svm::io::{DataFile, DataFormat, Input, Missing, ModelFile, ReadOptions};
use svm::{Kernel, Kind, Machine, Model};

const CELLS: &[&str] = &[
    "1", "2", "3", "0", "-1", "1.0", "2,5", "007", "2022", "", "", "NA", "-", "a", "A", "b", "id",
    "# c", "#", "\"\"", "\"", "20-30", "$5", "1 kg", "1e308", "é",
];

fn tables() -> impl Strategy<Value = String> {
    let rows =
        |width: usize| prop::collection::vec(prop::collection::vec(select(CELLS), width), 0..7);
    let above = prop::collection::vec(prop::collection::vec(select(CELLS), 0..4), 0..3);
    (above, (1..5_usize).prop_flat_map(rows), select(&[",", ";", "\t", " "][..])).prop_map(
        |(above, rows, separator)| {
            above.iter().chain(&rows).map(|row| row.join(separator) + "\n").collect()
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_table_is_refused_or_reads_the_same_for_its_model(
        text in tables(),
        missing in select(&[None, Some(Missing::Drop), Some(Missing::Mean)][..]),
        kind in select(&[Kind::CSvc, Kind::OneClass, Kind::EpsilonSvr][..]),
    ) {
        let options = ReadOptions::default().format(DataFormat::Table).keep("1");
        let training = missing.into_iter().fold(options.clone().kind(kind), ReadOptions::missing);
        let Ok(file) = DataFile::read(Input::new(text.as_bytes()), &training) else { return Ok(()) };
        prop_assert_eq!(file.rows_in_file().count(), file.kept[0].cells.len());
        prop_assert!(file.rows_in_file().flatten().eq(0..file.data.rows()));

        let model = Model::builder(Kind::EpsilonSvr, Kernel::Linear, file.data.features().select(&[]));
        let model = model.machine(Machine::new(Vec::new(), Vec::new(), 0.0)).build().unwrap();
        let again = ModelFile::new(model, file.schema).read_data(Input::new(text.as_bytes()), &options);
        // A row that training dropped for its label is still to be predicted, and may be at fault.
        if again.is_err() && missing.is_some() && !file.skipped.is_empty() {
            return Ok(());
        }
        let mut again = again.unwrap();
        again.skip_unlabelled();
        prop_assert_eq!((&again.lines, &again.kept), (&file.lines, &file.kept));
        // A one-class SVM drops labels other than ±1.
        prop_assert!(again.data.labels() == file.data.labels() || kind == Kind::OneClass && !file.labelled);
        let dense = |data: &svm::Dataset| Vec::from_iter(data.features().iter().map(|row| row.to_dense(data.features().columns())));
        prop_assert_eq!(dense(&again.data), dense(&file.data));
    }
}
