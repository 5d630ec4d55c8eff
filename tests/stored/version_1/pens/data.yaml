train: images/train
val: images/val
names: [car, van]
