import matplotlib.pyplot
import pandas
import scipy.stats
import sklearn

print(*(module.__name__ for module in (matplotlib, pandas, scipy, sklearn)))
