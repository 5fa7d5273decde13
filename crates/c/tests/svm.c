// Predictions by the models in models/.

#include "check.h"

// LIBSVM's format. f = (x0 + x1) / 2 - 2, and the class 7 has the probability 1 / (1 + exp(-2f)).
static void calibrated(void) {
  karush_svm svm;
  karush_svm_info info;
  OK(karush_svm_load("models/linear.model", &svm, &error));
  OK(karush_svm_describe(svm, &info, &error));
  CHECK(info.features == 2 && info.classes == 2 && info.machines == 1 && info.has_probabilities);

  const karush_matrix forms[] = {
      DENSE(4, 2, 0, 0, 5, 1, 0, 3, 0, 0),
      MATRIX(KARUSH_COLUMN_MAJOR, 4, 2, VECTOR(0, 5, 0, 0, 0, 1, 3, 0)),
      MATRIX(KARUSH_CSR, 4, 2, VECTOR(1, 5, 3), .starts = INTS(0, 0, 2, 3, 3),
             .indices = INTS(1, 0, 1)),
      MATRIX(KARUSH_CSC, 4, 2, VECTOR(5, 1, 3), .starts = INTS(0, 1, 3), .indices = INTS(1, 1, 2)),
  };
  const double expected[] = {-2, 1, -0.5, -2};
  for (int k = 0; k < 4; k++) {
    double labels[4], f[4], probabilities[8];
    OK(karush_svm_predict(svm, &forms[k], BUFFER(labels), &error));
    OK(karush_svm_decision_values(svm, &forms[k], BUFFER(f), &error));
    OK(karush_svm_probabilities(svm, &forms[k], BUFFER(probabilities), &error));
    for (int i = 0; i < 4; i++) {
      NEAR(f[i], expected[i]);
      CHECK(labels[i] == (f[i] > 0 ? 7 : 3));
      for (int c = 0; c < 2; c++) {
        double label;
        const char *name;
        OK(karush_svm_class(svm, c, &label, &name, &error));
        CHECK(atof(name) == label);
        // LIBSVM's iteration for the probabilities stops at about this accuracy.
        CHECK(fabs(probabilities[2 * i + c] - 1 / (1 + exp(label == 7 ? -2 * f[i] : 2 * f[i]))) <
              5e-3);
      }
    }
  }
  OK(karush_svm_free(svm));
}

// Karush's format, with scaling, names and means. In the data's units, f = (grams - 800) / 200.
static void scaled(void) {
  karush_svm svm;
  OK(karush_svm_load("models/fruit.json", &svm, &error));
  const karush_matrix rows = DENSE(2, 2, 1300, 5, 500, NAN);
  double labels[2], f[2], four[4], label;
  const char *name;
  OK(karush_svm_predict(svm, &rows, BUFFER(labels), &error));
  OK(karush_svm_decision_values(svm, &rows, BUFFER(f), &error));
  NEAR(f[0], 2.5), NEAR(f[1], -1.5);
  OK(karush_svm_class(svm, 1, &label, &name, &error));
  CHECK(labels[0] == label && labels[1] == 0 && strcmp(name, "melon") == 0);

  OK(karush_svm_decision_values(svm, &DENSE(2, 2, 1300, 5, 500, 5), BUFFER(f), &error));
  NEAR(f[0], 2.5), NEAR(f[1], -1.5);

  FAILS(KARUSH_ERROR_DATA, "inf",
        karush_svm_predict(svm, &DENSE(2, 2, 1, 2, 3, INFINITY), BUFFER(f), &error));
  FAILS(KARUSH_ERROR_DATA, "index 2", karush_svm_class(svm, 2, &label, &name, &error));
  FAILS(KARUSH_ERROR_SIZE, "length of labels is 4",
        karush_svm_predict(svm, &rows, BUFFER(four), &error));
  FAILS(KARUSH_ERROR_SIZE, "takes 2 features",
        karush_svm_predict(svm, &DENSE(2, 1, 1, 2), BUFFER(f), &error));
  FAILS(KARUSH_ERROR_UNSUPPORTED, "without probabilities",
        karush_svm_probabilities(svm, &rows, BUFFER(four), &error));
  FAILS(KARUSH_ERROR_NULL, "X is null", karush_svm_predict(svm, NULL, BUFFER(f), &error));
  FAILS(KARUSH_ERROR_NULL, "model is null", karush_svm_predict(NULL, &rows, BUFFER(f), &error));
  OK(karush_svm_free(svm));
}

int main(void) {
  calibrated();
  scaled();
  karush_svm svm;
  FAILS(KARUSH_ERROR_FILE, "absent.json", karush_svm_load("models/absent.json", &svm, &error));
  FAILS(KARUSH_ERROR_FILE, "svm.c", karush_svm_load("svm.c", &svm, &error));
  FAILS(KARUSH_ERROR_NULL, "path is null", karush_svm_load(NULL, &svm, &error));
  CHECK(svm == NULL);
  OK(karush_svm_free(svm));
}
