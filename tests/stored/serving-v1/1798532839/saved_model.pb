Stands for the model.
