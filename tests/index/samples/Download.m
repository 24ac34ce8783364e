#import <Foundation/Foundation.h>
#import "Download.h"

NS_ASSUME_NONNULL_BEGIN

typedef NS_ENUM(NSInteger, DownloadState) {
    DownloadStateIdle,
};

static NSString * const DownloadDomain = @"download";

@protocol DownloadDelegate <NSObject>
- (void)downloadDidEnd:(Download *)download;
@end

/// One transfer.
@interface Download : NSObject
@property (nonatomic, copy) NSURL *address API_AVAILABLE(ios(9));
@end

@implementation Download

/// Begin, or go on.
- (BOOL)resumeAt:(NSUInteger)offset error:(NSError **)error {
    return YES;
}

+ (instancetype)shared {
    return nil;
}

@end

@implementation NSString (Download)
- (NSURL *)asAddress { return nil; }
@end

NS_ASSUME_NONNULL_END
