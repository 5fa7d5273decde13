//! The command and the file formats, as a user meets them.

mod decisions;
mod failures;
mod folder;
mod folds;
mod kernels;
mod libsvm_formats;
mod lp_format;
mod missing_cells;
mod model_format;
mod notices;
mod pictures;
mod problem_formats;
mod public_data;
mod real_files;
mod serving;
mod solving;
mod tables;
mod training;
