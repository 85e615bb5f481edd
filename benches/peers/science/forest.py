from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

rows, labels = make_classification(2000, 20, random_state=0)
print(RandomForestClassifier(100, random_state=0).fit(rows, labels).score(rows, labels))
