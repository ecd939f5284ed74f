"""The sources that a report may cite."""

import re

_SOURCES = {
    ("Belloni, Chernozhukov and Hansen", 2014): "Belloni, A., Chernozhukov, V. and Hansen, C. "
    "(2014). Inference on treatment effects after selection among high-dimensional controls. "
    "Review of Economic Studies 81, 608–650.",
    ("Buja et al.", 2019): "Buja, A. et al. (2019). Models as approximations I: consequences "
    "illustrated with linear regression. Statistical Science 34, 523–544.",
    ("Cameron, Gelbach and Miller", 2011): "Cameron, A. C., Gelbach, J. B. and Miller, D. L. "
    "(2011). Robust inference with multiway clustering. Journal of Business and Economic "
    "Statistics 29, 238–249.",
    ("Conley", 1999): "Conley, T. G. (1999). GMM estimation with cross sectional dependence. "
    "Journal of Econometrics 92, 1–45.",
    ("Dette and Munk", 2003): "Dette, H. and Munk, A. (2003). Some methodological aspects of "
    "validation of models in nonparametric regression. Statistica Neerlandica 57, 207–244.",
    ("Driscoll and Kraay", 1998): "Driscoll, J. C. and Kraay, A. C. (1998). Consistent covariance "
    "matrix estimation with spatially dependent panel data. Review of Economics and Statistics "
    "80, 549–560.",
    ("El Ghouch, Genton and Bouezmarni", 2013): "El Ghouch, A., Genton, M. G. and Bouezmarni, T. "
    "(2013). Measuring the discrepancy of a parametric model via local polynomial smoothing. "
    "Scandinavian Journal of Statistics 40, 455–470. doi:10.1111/j.1467-9469.2012.00821.x.",
    ("Fan and Gijbels", 1996): "Fan, J. and Gijbels, I. (1996). Local Polynomial Modelling and Its "
    "Applications. Chapman & Hall, London.",
    ("Hong and White", 1995): "Hong, Y. and White, H. (1995). Consistent specification testing via "
    "nonparametric series regression. Econometrica 63, 1133–1159.",
    ("Kline, Saggio and Sølvsten", 2020): "Kline, P., Saggio, R. and Sølvsten, M. (2020). "
    "Leave-out estimation of variance components. Econometrica 88, 1859–1898.",
    ("Künsch", 1989): "Künsch, H. R. (1989). The jackknife and the bootstrap for general "
    "stationary observations. Annals of Statistics 17, 1217–1241.",
    ("Liang and Zeger", 1986): "Liang, K.-Y. and Zeger, S. L. (1986). Longitudinal data analysis "
    "using generalized linear models. Biometrika 73, 13–22.",
    ("Mammen, Linton and Nielsen", 1999): "Mammen, E., Linton, O. and Nielsen, J. (1999). The "
    "existence and asymptotic properties of a backfitting projection algorithm under weak "
    "conditions. Annals of Statistics 27, 1443–1490.",
    ("Newey and West", 1987): "Newey, W. K. and West, K. D. (1987). A simple, positive "
    "semi-definite, heteroskedasticity and autocorrelation consistent covariance matrix. "
    "Econometrica 55, 703–708.",
    ("Patton, Politis and White", 2009): "Patton, A., Politis, D. N. and White, H. (2009). "
    "Correction to “Automatic block-length selection for the dependent bootstrap”. Econometric "
    "Reviews 28, 372–375.",
    ("Robinson", 1988): "Robinson, P. M. (1988). Root-N-consistent semiparametric regression. "
    "Econometrica 56, 931–954.",
    ("White", 1980): "White, H. (1980). A heteroskedasticity-consistent covariance matrix "
    "estimator and a direct test for heteroskedasticity. Econometrica 48, 817–838.",
    ("White", 1981): "White, H. (1981). Consequences and detection of misspecified nonlinear "
    "regression models. Journal of the American Statistical Association 76, 419–433.",
}


def references_in(text: str) -> list[str]:
    """Return the sources that ``text`` cites, as "Name (1999)" or "Name, 1999"."""
    return [
        source
        for (names, year), source in _SOURCES.items()
        if re.search(rf"{re.escape(names)}(, | \(){year}", text)
    ]
