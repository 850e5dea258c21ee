"""FastXML, PfastreXML and SwiftXML: forests of hyperplane trees, on one set of kernels."""
