"""The corruptions of Hendrycks and Dietterich. The standard score uses `BENCHMARK` alone."""

BENCHMARK = [
    "gaussian_noise",
    "shot_noise",
    "impulse_noise",
    "defocus_blur",
    "glass_blur",
    "motion_blur",
    "zoom_blur",
    "snow",
    "frost",
    "fog",
    "brightness",
    "contrast",
    "elastic_transform",
    "pixelate",
    "jpeg_compression",
]
EXTRA = ["gaussian_blur", "saturate", "spatter", "speckle_noise"]
