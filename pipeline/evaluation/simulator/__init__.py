"""`eval simulator`"""
