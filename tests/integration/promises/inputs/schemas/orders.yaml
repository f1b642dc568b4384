schema_type: dataframe
columns:
  id: {dtype: int64, nullable: false, unique: true}
  email: {dtype: str, nullable: false}
  coupon: {dtype: str, nullable: true}
