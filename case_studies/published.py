"""The figures that the two papers print, for the pages to set beside their own."""

# Zhang, King and Shang. A parameter has "estimate (95% interval);SIF".
SIMULATED_SAMPLE = {
    "kernel": {
        "b": "0.189 (0.124, 0.274);4.9",
        "h[x1]": "0.085 (0.071, 0.102);13.3",
        "h[x2]": "0.093 (0.078, 0.110);17.6",
        "h[x3]": "0.218 (0.165, 0.268);18.5",
        "evidence": "-1381.21",
    },
    "student": {
        "nu": "13.488 (9.156, 19.226);4.4",
        "h[x1]": "0.088 (0.069, 0.108);9.7",
        "h[x2]": "0.096 (0.078, 0.115);12.5",
        "h[x3]": "0.222 (0.164, 0.290);12.7",
        "evidence": "-1409.95",
    },
    "gaussian": {
        "sigma": "0.991 (0.948, 1.035);1.0",
        "h[x1]": "0.087 (0.069, 0.110);11.9",
        "h[x2]": "0.096 (0.079, 0.114);12.8",
        "h[x3]": "0.224 (0.169, 0.281);18.8",
        "evidence": "-1423.12",
    },
}
AORD = {
    "kernel": {
        "b": "0.311 (0.219, 0.408);15.5",
        "h[ftse]": "0.490 (0.352, 0.598);20.4",
        "h[sp500]": "0.746 (0.629, 0.880);11.8",
        "evidence": "-1484.44",
    },
    "student": {
        "nu": "9.910 (7.021, 13.812);6.2",
        "h[ftse]": "0.596 (0.494, 0.705);27.9",
        "h[sp500]": "0.720 (0.600, 0.840);24.5",
        "evidence": "-1485.24",
    },
    "gaussian": {
        "sigma": "1.056 (1.012, 1.107);0.8",
        "h[ftse]": "0.624 (0.541, 0.713);19.4",
        "h[sp500]": "0.795 (0.694, 0.916);19.0",
        "evidence": "-1514.79",
    },
}
# Their Tables 2 to 4, by law and rival: percent of samples, from very strong evidence for the
# law's own family to very strong evidence for the rival.
GRADE_SHARES = {
    ("normal", "student"): (92.2, 5.6, 1.7, 0.3, 0.0, 0.1, 0.1, 0.0),
    ("normal", "kernel"): (31.1, 31.9, 22.6, 7.1, 4.3, 2.1, 0.6, 0.3),
    ("t(4)", "gaussian"): (100.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    ("t(4)", "kernel"): (84.4, 5.9, 3.5, 1.9, 1.8, 0.9, 0.9, 0.7),
    ("mixture", "gaussian"): (97.1, 1.6, 0.5, 0.4, 0.1, 0.2, 0.1, 0.0),
    ("mixture", "student"): (37.7, 11.4, 11.5, 8.0, 5.7, 9.7, 5.1, 10.9),
}

# Liao and Stachurski's MISE, by experiment. Their Tables 1, 2 and 4 print multiples of PCMC's.
MISE = {
    "dynamic factor": {
        "PCMC": 4.606e-4,
        "parametric Zhao": 4.606e-4 * 1.965,
        "Zhao": 4.606e-4 * 2.256,
        "ordinary": 4.606e-4 * 2.531,
        "kernel": 4.606e-4 * 3.014,
    },
    "AR 0.1": {"PCMC": 2.3e-5, "Zhao": 2.7e-5},
    "AR 0.3": {"PCMC": 1.04e-4, "Zhao": 1.94e-4},
    "AR 0.5": {"PCMC": 3.09e-4, "Zhao": 7.1e-4},
    "AR 0.7": {"PCMC": 7.17e-4, "Zhao": 2.1e-3},
    "AR 0.9": {
        "PCMC": 2.1e-3,
        "parametric Zhao": 2.1e-3 * 1.429,
        "Zhao": 2.1e-3 * 3.714,
        "kernel": 2.1e-3 * 3.827,
    },
    "TAR": {
        "PCMC": 9.345e-7,
        "parametric Zhao": 9.345e-7 * 1.572,
        "Zhao": 9.345e-7 * 807.325,
        "kernel": 9.345e-7 * 2078.429,
    },
    "Markov switching": {"PCMC": 9.418e-3, "kernel": 0.015},
    "volatility in mean": {"PCMC": 1.524e-4, "kernel": 3.048e-4},
    "scalar factor": {
        "PCMC": 0.0024,
        "misspecified PCMC": 0.0067,
        "Zhao": 0.0123,
        "kernel": 0.0139,
    },
    "state space": {"PCMC": 0.2614, "misspecified PCMC": 0.4512, "kernel": 3.5888},
}
