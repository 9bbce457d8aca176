# stochvol's worst-parameter effective draws and CPU seconds, for the series in the given file.
y <- scan(commandArgs(trailingOnly = TRUE)[1], quiet = TRUE)
set.seed(1)
time <- system.time(fit <- stochvol::svsample(y, draws = 20000, burnin = 1000, keeptime = "last", quiet = TRUE))
ess <- coda::effectiveSize(stochvol::para(fit)[, c("mu", "phi", "sigma")])
cat(min(ess), time[["user.self"]] + time[["sys.self"]], "\n")
