"""Datasets of image files that are labelled by their folders, their names or an index."""

import io
import json

import numpy as np
import PIL.Image

from support.catalogue import Case, Label, jpeg, mat, png, struct_array, under, write_archive

A, B, C, D = (jpeg(seed) for seed in range(4))
GREY = jpeg(9, "L")


def row(image, index, name, **more):
    return {"image": image, "label": Label(index, name), **more}


def unlabelled(image):
    return {"image": image, "label": -1}


def is_rgb(image):
    return image.shape == (6, 10, 3)


def beans(folder):
    stray = {"train/healthy/healthy_train.120tore": b"\0\0\0\1Bud1"}
    write_archive(folder / "train.zip", {"train/": "", "train/healthy/healthy_train.0.jpg": A, **stray})
    write_archive(folder / "validation.zip", {"validation/bean_rust/bean_rust_val.0.jpg": B})
    write_archive(folder / "test.zip", {"test/angular_leaf_spot/angular_leaf_spot_test.0.jpg": C})
    return {
        "train": [row(A, 2, "healthy")],
        "validation": [row(B, 1, "bean_rust")],
        "test": [row(C, 0, "angular_leaf_spot")],
    }


def cassava(folder):
    files = {
        "test/cbb/test-cbb-0.jpg": A,
        "train/cmd/train-cmd-0.jpg": B,
        "validation/cbsd/validation-cbsd-0.jpg": C,
        "train/cgm/train-cgm-0.jpg": D,
    }
    write_archive(folder / "cassavaleafdata.zip", under("cassavaleafdata", files))
    return {
        "train": [row(B, 3, "cmd"), row(D, 2, "cgm")],
        "validation": [row(C, 1, "cbsd")],
        "test": [row(A, 0, "cbb")],
    }


def country211(folder):
    files = {"valid/AE/1_2.5_3.5.jpg": A, "train/AF/2.jpg": B, "test/ZW/3.jpg": C, "train/AD/4.jpg": D}
    write_archive(folder / "country211.tgz", under("country211", files))
    return {
        "train": [row(B, 2, "AF"), row(D, 0, "AD")],
        "validation": [row(A, 1, "AE")],
        "test": [row(C, 210, "ZW")],
    }


def linnaeus5(folder):
    files = {"test/other/10_256.jpg": A, "train/bird/10_256.jpg": B, "train/dog/2_256.jpg": C}
    write_archive(folder / "Linnaeus 5 256X256.rar", under("Linnaeus 5 256X256", files))
    return {"train": [row(B, 1, "bird"), row(C, 2, "dog")], "test": [row(A, 4, "other")]}


def rock_paper_scissors(folder):
    paper, rock, scissors = (png(seed, "RGBA") for seed in range(3))
    write_archive(folder / "rps.zip", {"rps/paper/paper01-000.png": paper, "rps/rock/rock01-000.png": rock})
    write_archive(folder / "rps-test-set.zip", {"rps-test-set/scissors/testscissors01-00.png": scissors})
    return {"train": [row(paper, 1, "paper"), row(is_rgb, 0, "rock")], "test": [row(scissors, 2, "scissors")]}


def imagenette(root):
    def write(folder):
        files = {
            "noisy_imagenette.csv": "path\n",
            "val/n03888257/ILSVRC2012_val_00001440.JPEG": A,
            "train/n02979186/n02979186_9036.JPEG": B,
            "train/n01440764/n01440764_18.JPEG": GREY,
        }
        write_archive(folder / f"{root}.tgz", under(root, files))
        return {
            "train": [row(B, 2, "n02979186"), row(is_rgb, 0, "n01440764")],
            "validation": [row(A, 9, "n03888257")],
        }

    return write


def tiny_imagenet(folder):
    files = {
        "wnids.txt": "n01641577\nn01443537\n",
        "test/images/test_0.JPEG": A,
        "train/n01641577/images/n01641577_0.JPEG": B,
        "train/n01641577/n01641577_boxes.txt": "n01641577_0.JPEG\t0\t0\t9\t5\n",
        "val/images/val_1.JPEG": C,
        "val/images/val_0.JPEG": GREY,
        "val/val_annotations.txt": "val_0.JPEG\tn01443537\t0\t3\t4\t6\nval_1.JPEG\tn01629819\t5\t5\t7\t9\n",
    }
    write_archive(folder / "tiny-imagenet-200.zip", under("tiny-imagenet-200", files))
    return {
        "train": [row(B, 2, "n01641577")],
        "validation": [row(C, 1, "n01629819"), row(GREY, 0, "n01443537")],
        "test": [unlabelled(A)],
    }


def tiny_imagenet_c(filename, held, wanted):
    def write(folder):
        files, rows = {}, []
        for number, corruption in enumerate(held.split()):
            image, severity = jpeg(number), number % 5 + 1
            files[f"Tiny-ImageNet-C/{corruption}/{severity}/n01629819/test_7.JPEG"] = image
            if corruption in wanted.split():
                rows.append(row(image, 1, "n01629819", corruption=corruption, severity=severity))
        write_archive(folder / filename, files)
        return {"test": rows}

    return write


BENCHMARK = (
    "brightness contrast defocus_blur elastic_transform fog frost gaussian_noise glass_blur impulse_noise "
    "jpeg_compression motion_blur pixelate shot_noise snow zoom_blur"
)
EXTRA = "gaussian_blur saturate spatter speckle_noise"


def awa2(zero_shot):
    def write(folder):
        flags = np.random.default_rng(0).integers(0, 2, (50, 85))
        strengths = np.arange(50 * 85).reshape(50, 85) / 4
        strengths[0, 3] = -1
        files = {
            "JPEGImages/antelope/antelope_10001.jpg": A,
            "JPEGImages/killer+whale/killer+whale_10001.jpg": B,
            "licenses/antelope/antelope_10001.txt": "CC",
            "predicate-matrix-binary.txt": "".join(" ".join(map(str, line)) + "\n" for line in flags),
            "predicate-matrix-continuous.txt": "".join(
                "".join(f"{x:9.2f}" for x in line) + "\n" for line in strengths
            ),
            "trainclasses.txt": "antelope\n",
            "testclasses.txt": "killer+whale\n",
        }
        write_archive(folder / "AwA2-data.zip", under("Animals_with_Attributes2", files))
        strengths[0, 3] = np.nan
        antelope = row(A, 0, "antelope", attributes=flags[0] == 1, attribute_strengths=strengths[0])
        whale = row(B, 2, "killer+whale", attributes=flags[2] == 1, attribute_strengths=strengths[2])
        return {"train": [antelope], "test": [whale]} if zero_shot else {"train": [antelope, whale]}

    return write


def cub200(folder):
    files = {
        "images/003.Sooty_Albatross/c.jpg": C,
        "images.txt": "1 001.Black_footed_Albatross/a.jpg\n2 002.Laysan_Albatross/b.jpg\n"
        "3 003.Sooty_Albatross/c.jpg\n",
        "images/001.Black_footed_Albatross/a.jpg": A,
        "images/002.Laysan_Albatross/b.jpg": GREY,
        "image_class_labels.txt": "3 3\n1 1\n2 2\n",
        "train_test_split.txt": "1 1\n2 0\n3 1\n",
        "bounding_boxes.txt": "1 1.0 2.0 3.0 4.0\n2 5.0 6.0 7.0 8.0\n3 9.5 1.0 2.0 3.0\n",
    }
    write_archive(folder / "CUB_200_2011.tgz", {"attributes.txt": "1 a\n", **under("CUB_200_2011", files)})
    return {
        "train": [
            row(C, 2, "Sooty_Albatross", bbox=np.array([9.5, 1, 2, 3])),
            row(A, 0, "Black_footed_Albatross", bbox=np.array([1.0, 2, 3, 4])),
        ],
        "test": [row(is_rgb, 1, "Laysan_Albatross", bbox=np.array([5.0, 6, 7, 8]))],
    }


def dtd(partition):
    def write(folder):
        names = ["banded/banded_0002.jpg", "blotchy/blotchy_0003.jpg", "zigzagged/zigzagged_0008.jpg"]
        files = {f"images/{name}": image for name, image in zip(names, (A, B, C), strict=True)}
        files["images/banded/unlisted.jpg"] = D
        for number in (10, 1):
            for place, side in enumerate(["train", "val", "test"]):
                files[f"labels/{side}{number}.txt"] = names[(place + (number == 10)) % 3] + "\n"
        write_archive(folder / "dtd-r1.0.1.tar.gz", under("dtd", files))
        rows = [row(A, 0, "banded"), row(B, 1, "blotchy"), row(C, 46, "zigzagged")]
        return {
            split: [rows[(place + (partition == 10)) % 3]]
            for place, split in enumerate(["train", "validation", "test"])
        }

    return write


def food101(folder):
    files = {
        "images/cheese_plate/7.jpg": A,
        "images/cheesecake/7.jpg": B,
        "images/cheesecake/8.jpg": C,
        "meta/test.json": json.dumps({"cheesecake": ["cheesecake/7"]}),
        "meta/train.json": json.dumps({"cheesecake": ["cheesecake/8"], "cheese_plate": ["cheese_plate/7"]}),
    }
    write_archive(folder / "food-101.tar.gz", under("food-101", files))
    return {
        "train": [row(A, 17, "cheese_plate"), row(C, 16, "cheesecake")],
        "test": [row(B, 16, "cheesecake")],
    }


def flowers102(folder):
    write_archive(
        folder / "102flowers.tgz",
        {f"jpg/image_0000{n}.jpg": image for n, image in zip((4, 1, 2, 3), (D, A, B, C), strict=True)},
    )
    (folder / "imagelabels.mat").write_bytes(mat(labels=np.array([[3, 1, 2, 1]], np.uint8)))
    sets = {"trnid": [[2]], "valid": [[3]], "tstid": [[1, 4]]}
    (folder / "setid.mat").write_bytes(mat(**{name: np.array(ids, np.uint16) for name, ids in sets.items()}))
    return {
        "train": [row(B, 0, "pink primrose")],
        "validation": [row(C, 1, "hard-leaved pocket orchid")],
        "test": [row(D, 0, "pink primrose"), row(A, 2, "canterbury bells")],
    }


def fgvc_aircraft(level, cropped=False):
    def write(folder):
        names = {
            "variant": ["F/A-18", "Cessna 172", "707-320"],
            "family": ["F/A-18", "Cessna 172 Skyhawk", "Boeing 707"],
            "manufacturer": ["McDonnell Douglas", "Cessna", "Boeing"],
        }
        images = {"0034309": jpeg(1, height=26), "0056978": jpeg(2, height=26), "1025794": jpeg(3, height=26)}
        files = {f"images/{number}.jpg": image for number, image in images.items()}
        files["images_box.txt"] = "1025794 9 10 11 12\n0034309 1 2 3 4\n0056978 5 6 7 8\n"
        for (each, classes), plural in zip(
            names.items(), ["variants", "families", "manufacturers"], strict=True
        ):
            files[f"{plural}.txt"] = "\n".join(classes) + "\n"
            lines = [f"{number} {name}\n" for number, name in zip(images, classes, strict=True)]
            files[f"images_{each}_trainval.txt"] = "".join(lines[:2])
            files |= {
                f"images_{each}_{s}.txt": line
                for s, line in zip(["train", "val", "test"], lines, strict=True)
            }
        write_archive(folder / "fgvc-aircraft-2013b.tar.gz", under("fgvc-aircraft-2013b/data", files))
        stored = [
            np.array(PIL.Image.open(io.BytesIO(image)))[:6] if cropped else image for image in images.values()
        ]
        return {
            split: [row(stored[n], n, names[level][n], bbox=np.arange(1, 5) + 4 * n)]
            for n, split in enumerate(["train", "validation", "test"])
        }

    return write


def hasy_v2(fold):
    def write(folder):
        first, second = png(1), png(2)
        lines = ["../../hasy-data/v2-00000.png,33,C,50\n", "../../hasy-data/v2-00001.png,31,A,16925\n"]
        files = {"hasy-data/v2-00000.png": first, "hasy-data/v2-00001.png": second}
        for number, sides in [(10, ["test", "train"]), (1, ["train", "test"])]:
            for side, line in zip(sides, lines, strict=True):
                files[f"classification-task/fold-{number}/{side}.csv"] = (
                    "path,symbol_id,latex,user_id\n" + line
                )
        write_archive(folder / "HASYv2.tar.bz2", files)
        rows = [
            [row(first, 2, "C", symbol_id=33, user_id=50)],
            [row(second, 0, "A", symbol_id=31, user_id=16925)],
        ]
        return dict(zip(["train", "test"], rows if fold == 1 else rows[::-1], strict=True))

    return write


def places365_small(folder):
    train = {"a/apartment_building/outdoor/00000001.jpg": A, "a/airplane_cabin/00000001.jpg": B}
    write_archive(folder / "train_256_places365standard.tar", under("data_256", train))
    write_archive(folder / "val_256.tar", {"val_256/Places365_val_00000001.jpg": C})
    write_archive(folder / "test_256.tar", {"test_256/Places365_test_00000001.jpg": D})
    lists = {
        "places365_train_standard.txt": "/a/airplane_cabin/00000001.jpg 1\n"
        "/a/apartment_building/outdoor/00000001.jpg 8\n",
        "places365_val.txt": "Places365_val_00000001.jpg 0\n",
        "places365_test.txt": "Places365_test_00000001.jpg\n",
    }
    write_archive(folder / "filelist_places365-standard.tar", lists)
    return {
        "train": [row(A, 8, "/a/apartment_building/outdoor"), row(B, 1, "/a/airplane_cabin")],
        "validation": [row(C, 0, "/a/airfield")],
        "test": [unlabelled(D)],
    }


def celeb_a(optional_files):
    def write(folder):
        images = {"000001.jpg": A, "000002.jpg": B, "000003.jpg": C}
        flags = np.random.default_rng(1).choice([-1, 1], (3, 40))
        marks = np.arange(30).reshape(3, 10)

        def table(values):
            header = f"3\r\n{' '.join(f'name{n}' for n in range(values.shape[1]))} \r\n"
            lines = [
                name + "".join(f"{x:3}" for x in line) + "\r\n"
                for name, line in zip(images, values, strict=True)
            ]
            return header + "".join(reversed(lines))

        write_archive(folder / "img_align_celeba.zip", under("img_align_celeba", images))
        (folder / "list_eval_partition.txt").write_text("000001.jpg 2\n000002.jpg 0\n000003.jpg 1\n")
        (folder / "list_attr_celeba.txt").write_text(table(flags))
        rows = [{"image": image, "attributes": flags[n] == 1} for n, image in enumerate(images.values())]
        if optional_files:
            (folder / "identity_CelebA.txt").write_text("000003.jpg 12\n000001.jpg 10\n000002.jpg 11\n")
            (folder / "list_landmarks_align_celeba.txt").write_text(table(marks))
            rows = [{**each, "identity": 10 + n, "landmarks": marks[n]} for n, each in enumerate(rows)]
        return {"test": rows[:1], "train": rows[1:2], "validation": rows[2:]}

    return write


def cars196(folder):
    fields = "bbox_x1 bbox_y1 bbox_x2 bbox_y2 class fname"
    train = struct_array(fields, [[(1, 2, 3, 4, np.uint8(174), "00001.jpg"), (5, 6, 7, 800, 1, "00002.jpg")]])
    write_archive(folder / "cars_train.tgz", {"cars_train/00002.jpg": B, "cars_train/00001.jpg": A})
    write_archive(folder / "cars_test.tgz", {"cars_test/00001.jpg": C})
    write_archive(folder / "car_devkit.tgz", {"devkit/cars_train_annos.mat": mat(annotations=train)})
    test = struct_array(fields, [[(9, 8, 17, 16, 2, "00001.jpg")]])
    (folder / "cars_test_annos_withlabels.mat").write_bytes(mat(annotations=test))
    return {
        "train": [
            row(B, 0, "AM General Hummer SUV 2000", bbox=np.array([5, 6, 7, 800])),
            row(A, 173, "Ram C/V Cargo Van Minivan 2012", bbox=np.array([1, 2, 3, 4])),
        ],
        "test": [row(C, 1, "Acura RL Sedan 2012", bbox=np.array([9, 8, 17, 16]))],
    }


def cars196_repack(folder):
    write_archive(folder / "cars196_train.zip", {"train/00001_Ram_C-V_Cargo_Van_Minivan_2012.jpg": A})
    write_archive(folder / "cars196_test.zip", {"00001_acura_rl_sedan_2012.jpg": B})
    return {
        "train": [row(A, 173, "Ram C/V Cargo Van Minivan 2012")],
        "test": [row(B, 1, "Acura RL Sedan 2012")],
    }


def face_pointing(folder):
    files = {
        "Front/personne01146+0+0.jpg": C,
        "Front/personne01146+0+0.txt": "personne01146+0+0.jpg\n\nFace\n1\n1\n1\n1\n",
        "Person01/person01100-90+0.jpg": A,
        "Person01/person01100-90+0.txt": "person01100-90+0.jpg\n\nFace\n201\n180\n95\n110\n",
        "Person12/person12254+15-75.txt": "person12254+15-75.jpg\r\n\r\nFace\r\n5\r\n6\r\n7\r\n8\r\n",
        "Person12/person12254+15-75.jpg": B,
    }
    write_archive(folder / "HeadPoseImageDatabase.tar.gz", files)
    return {
        "train": [
            {
                "image": A,
                "person_id": 1,
                "series": 1,
                "tilt": -90,
                "pan": 0,
                "face_box": np.array([201, 180, 95, 110]),
            },
            {
                "image": B,
                "person_id": 12,
                "series": 2,
                "tilt": 15,
                "pan": -75,
                "face_box": np.array([5, 6, 7, 8]),
            },
        ]
    }


CASES = [
    Case("beans", beans),
    Case("cassava", cassava),
    Case("country211", country211),
    Case("linnaeus5", linnaeus5),
    Case("rock-paper-scissors", rock_paper_scissors),
    Case("imagenette", imagenette("imagenette2")),
    Case("imagenette:160px", imagenette("imagenette2-160")),
    Case("tiny-imagenet", tiny_imagenet),
    Case("tiny-imagenet-c", tiny_imagenet_c("Tiny-ImageNet-C.tar", BENCHMARK, BENCHMARK)),
    Case("tiny-imagenet-c:fog", tiny_imagenet_c("Tiny-ImageNet-C.tar", BENCHMARK, "fog")),
    Case("tiny-imagenet-c:extra", tiny_imagenet_c("Tiny-ImageNet-C-extra.tar", EXTRA, EXTRA)),
    Case("awa2", awa2(zero_shot=False)),
    Case("awa2:zero-shot", awa2(zero_shot=True)),
    Case("cub200", cub200),
    Case("dtd", dtd(1)),
    Case("dtd:10", dtd(10)),
    Case("food101", food101),
    Case("flowers102", flowers102),
    Case("fgvc-aircraft", fgvc_aircraft("variant")),
    Case("fgvc-aircraft:manufacturer", fgvc_aircraft("manufacturer")),
    Case("fgvc-aircraft:family-cropped", fgvc_aircraft("family", cropped=True)),
    Case("hasy-v2", hasy_v2(1)),
    Case("hasy-v2:fold-10", hasy_v2(10)),
    Case("places365-small", places365_small),
    Case("celeb-a", celeb_a(optional_files=True)),
    Case("celeb-a", celeb_a(optional_files=False), note="required-files"),
    Case("cars196", cars196),
    Case("cars196:repack", cars196_repack),
    Case("face-pointing", face_pointing),
]
