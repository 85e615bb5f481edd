import io

import matplotlib.pyplot as plt

figure, axes = plt.subplots(figsize=(4, 3))
axes.bar(["north", "south", "east"], [3, 5, 2])
axes.set(title="Sales", ylabel="total")
figure.savefig(png := io.BytesIO(), format="png")
plt.close()
print(png.getvalue()[:24])
