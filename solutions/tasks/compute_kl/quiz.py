IN_TRAINING = {
    "summed": "The KL is too large by the size of the batch, so steps are tiny: learning crawls."
}
