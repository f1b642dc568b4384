name: shop
profile: shop
flags: {use_colors: false}
