# Run bridgesampling on the draws that evidence.py wrote: Rscript evidence.R PROBLEM FOLDER
suppressMessages(library(bridgesampling))
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(path) as.matrix(read.csv(path, header = FALSE))
data <- read(file.path(arguments[2], "data.csv"))
y <- data[, 1]
design <- data[, -1, drop = FALSE]

# Parameters come in the order of the PyMC model. `positive` lists those bounded at zero.
problem <- switch(arguments[1],
  radiata = list(positive = 1, log_posterior = function(p, data) {
    dgamma(p[1], 3, 180000, log = TRUE) +
      sum(dnorm(p[2:3], c(3000, 185), 1 / sqrt(p[1] * c(0.06, 6)), log = TRUE)) +
      sum(dnorm(y, design %*% p[2:3], 1 / sqrt(p[1]), log = TRUE))
  }),
  nodal = list(positive = integer(), log_posterior = function(p, data) {
    sum(dnorm(p, 0.75, 5, log = TRUE)) + sum(pnorm((2 * y - 1) * design %*% p, log.p = TRUE))
  }),
  hierarchical = list(positive = 2, log_posterior = function(p, data) {
    theta <- p[-(1:2)]
    dnorm(p[1], 0, 5, log = TRUE) + log(2) + dnorm(p[2], 0, 3, log = TRUE) +
      sum(dnorm(theta, p[1], p[2], log = TRUE)) + sum(dnorm(y, theta, 1, log = TRUE))
  })
)

set.seed(1)
cat("method,log_value,seconds\n")
for (path in list.files(arguments[2], "^draws", full.names = TRUE)) {
  draws <- read(path)
  lower <- setNames(rep(-Inf, ncol(draws)), colnames(draws))
  upper <- -lower
  lower[problem$positive] <- 0
  for (method in c("normal", "warp3")) {
    time <- system.time(result <- bridge_sampler(
      draws, log_posterior = problem$log_posterior, data = NULL, lb = lower, ub = upper,
      method = method, silent = TRUE
    ))
    cat(sprintf("%s,%.8f,%.4f\n", method, result$logml, time[["user.self"]] + time[["sys.self"]]))
  }
}
