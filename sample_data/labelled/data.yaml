# The labels are model-labelled; CREDITS.md credits the photographs.
train: images
val: images
names: [face, helmet, rocket, mast, cup, spoon]
