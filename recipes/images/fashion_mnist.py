"""Pictures of clothes, in the shape of MNIST."""

from sdcore.schema import DatasetSource
from sdrecipes.images._idx import IdxImages, idx_asset

_HOSTS = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]


class FashionMNIST(IdxImages):
    NAME = "fashion-mnist"
    TESTED_ON = "real files"
    CLASSES = [
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]
    SOURCE = DatasetSource(
        title="Fashion-MNIST",
        homepage="https://github.com/zalandoresearch/fashion-mnist",
        citation="Han Xiao, Kashif Rasul, Roland Vollgraf. Fashion-MNIST: a Novel Image Dataset for "
        "Benchmarking Machine Learning Algorithms. arXiv:1708.07747, 2017.",
        license="MIT",
        assets={
            **idx_asset(
                "train_images",
                _HOSTS,
                checksum=[
                    "sha256:3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
                    "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
                ],
                size=26_421_880,
            ),
            **idx_asset(
                "train_labels",
                _HOSTS,
                checksum=[
                    "sha256:a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
                    "md5:25c81989df183df01b3e8a0aad5dffbe",
                ],
                size=29_515,
            ),
            **idx_asset(
                "test_images",
                _HOSTS,
                checksum=[
                    "sha256:346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
                    "md5:bef4ecab320f06d8554ea6380940ec79",
                ],
                size=4_422_102,
            ),
            **idx_asset(
                "test_labels",
                _HOSTS,
                checksum=[
                    "sha256:67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
                    "md5:bb300cfdad3c16e7a12a480ee83cd310",
                ],
                size=5_148,
            ),
        },
    )
