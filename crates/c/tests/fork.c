// A server that warms up its model, and then forks.

#define _POSIX_C_SOURCE 200809L
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

// Enough rows for threads. In this model f = (x0 + x1) / 2 - 2.
static void predict(karush_svm svm) {
  double rows[200], f[100];
  for (int i = 0; i < 200; i++) rows[i] = i;
  const karush_matrix X = MATRIX(KARUSH_ROW_MAJOR, 100, 2, {rows, 200});
  OK(karush_svm_decision_values(svm, &X, BUFFER(f), &error));
  for (int i = 0; i < 100; i++) NEAR(f[i], 2 * i - 1.5);
}

int main(void) {
  karush_svm svm;
  OK(karush_svm_load("models/linear.model", &svm, &error));
  predict(svm);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    predict(svm);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  OK(karush_svm_free(svm));
}
